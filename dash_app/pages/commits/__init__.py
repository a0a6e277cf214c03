"""The page of one commit, and how commits are written on other pages."""
