"""Building commits in work trees and measuring them there, for `bisect`, `ab` and `backfill`."""
