"""The admin function: the control panel, the admin API and the OpenAPI document."""
