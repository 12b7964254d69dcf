"""From COCO files, YOLO folders and tables of boxes to one row for each image."""
