"""Single rows on the page: examples, their pictures, and their places on a plane."""
