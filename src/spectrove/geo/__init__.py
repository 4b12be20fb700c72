"""Times, places and units as the CF conventions give them."""
