"""Each way of writing a table or a page down."""
