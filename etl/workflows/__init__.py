"""Jobs that combine the layers below: the gate, bisection, the digest and maintenance."""
