"""Forecasts of many series: their history, their horizons and the forms in which tools write them."""
