"""The whole story on a small public data set."""
