"""What people call the coordinates of a place, a time and a member."""

# The name that we use, then others in common use. Case is ignored.
NAMES = {
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude", "long", "lng"),
    "init_time": ("init_time", "forecast_reference_time", "reftime"),
    "lead_time": ("lead_time", "forecast_period", "prediction_timedelta", "lead"),
    "time": ("time", "valid_time", "datetime", "date_time", "timestamp", "date"),
    "member": ("member", "realization", "ensemble", "ensemble_member", "number"),
    "platform_id": ("platform_id", "platform", "station_id", "station", "site_id", "site"),
}

# CF's standard names, which count for more than a variable's own name.
STANDARD_NAMES = {
    "latitude": "lat",
    "longitude": "lon",
    "forecast_reference_time": "init_time",
    "forecast_period": "lead_time",
    "time": "time",
    "realization": "member",
}
