description: microsoft/resnet-50 in f16
labels: [vision]
family: resnet
license: Apache-2.0
repository: microsoft/resnet-50
revision: 34c2154c194f829b11125337b98c8f5f9965ff19
digests:
  model.safetensors: sha256:9c6061af1f450bb0847e529fd742aa5066017be379c71bbf5546b198e5b13a1e
dtype: f16
demands: {matmul: {min: 50}}
cases:
  - {name: batch-1, batch: 1}
  - {name: batch-3, batch: 3}
