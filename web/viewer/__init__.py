"""The reader of threads that the live page and the HTML file share."""
