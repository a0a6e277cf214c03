"""Running tasks in this process or on several cores, without running out of memory."""
