"""Stands in for API Gateway and EventBridge on one machine."""
