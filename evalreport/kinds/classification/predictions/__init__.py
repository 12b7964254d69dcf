"""From columns, saved models and fitted estimators to predicted classes and scores."""
