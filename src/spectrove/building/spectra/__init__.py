"""Reading spectra as labs keep them, and making datasets of them."""
