- target: broken
  status: crash
  reason: It always loses the device.
- model: tables
  target: broken
  skip: true
  reason: Once is enough.
