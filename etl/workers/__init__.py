"""Running tasks in this process or on several cores."""
