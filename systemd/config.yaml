# edge-intox. Nothing here is needed: remove the "# " from the lines that you want.
# Then check and apply it:  edge-intox doctor && sudo systemctl reload edge-intox

audio:
  ## Any part of a card's names in /proc/asound/cards.
  ## `edge-intox status` shows the one in use.
  # device: USB

daemon:
  ## In every message and topic. By default it comes from the board's hardware.
  # vehicle: van-7

trip:
  ## Where the ignition cuts the board's power, so that a trip goes on after a short stop.
  # keep_on_disk: true

check:
  ## The spoken check: its speaker from `aplay -L`, its language, and what starts it.
  # speaker: default
  # language: de
  # at_shift_start: true

outputs:
  ## Three tones when an alarm begins, on a device from `aplay -L`.
  # chime:
  #   device: default

  ## Run for each change, with the event in EDGE_INTOX_* variables. There is no shell.
  # command:
  #   arguments: [/usr/local/bin/on-event, --quiet]

  ## Publishes to edge-intox/VEHICLE/state, /health, /summary and /availability, over TLS.
  ## The password file should be root:edge-intox, with mode 0640.
  # mqtt:
  #   host: broker.example.com
  #   username: van-7
  #   password_file: mqtt-password

  ## Lines by their names in `gpioinfo`. The first is active during an alarm. The second pulses
  ## while the driver is being assessed, and is still when that is unknown or the daemon is dead.
  # gpio:
  #   line: GPIO17
  #   heartbeat_line: GPIO27
