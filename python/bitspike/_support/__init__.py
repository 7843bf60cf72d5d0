"""What any part may need: files, optional packages, progress and printing."""
