"""Where states go: a chime, a command, an MQTT broker, a GPIO line."""
