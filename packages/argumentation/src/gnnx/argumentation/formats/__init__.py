"""The text formats of the ICCMA competitions. Each module has `parse` and `lines`."""
