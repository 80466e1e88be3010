"""What people see: the summary, the screen, the alert log and the paper code."""
