- target: broken
  status: crash
  message: the device is lost
  reason: It always loses the device.
- model: tables
  target: broken
  skip: true
  reason: Once is enough.
