"""From the changes of many series to a few alerts."""
