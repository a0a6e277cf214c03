"""Why a change happened. `kind` has the interface of a kind of cause, and `kinds` the table of them."""
