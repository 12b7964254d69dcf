"""What spans and boxes share: both pair predicted items with true ones inside a unit. It is no kind itself."""
