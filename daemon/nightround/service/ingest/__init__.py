"""The application's socket, and the sessions that wait behind it."""
