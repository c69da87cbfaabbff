"""This package writes the HTML report of one run or of several."""
