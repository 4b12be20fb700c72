{"version": 2, "metadata": {"spectrove_format": 1}, "user_parameters": {},
 "aliases": {

 },
 "entries": {

 },
 "data": {

 }}
