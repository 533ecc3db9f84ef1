"""The page, the terminal and the buttons. Each sends commands and reads the view."""
