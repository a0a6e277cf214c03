"""The rules of CSIT and VPP: test names, jobs, versions, limits and node costs."""
