- target: broken
  status: crash
  message: the device is lost
  reason: It always loses the device.
- model: tally
  target: broken
  status: crash
  step: 0
  reason: It loses the device in the prompt.
- model: tables
  target: broken
  skip: true
  reason: Once is enough.
