description: cross-encoder/ms-marco-MiniLM-L6-v2, which scores pairs of query and passage
labels: [default, bert]
tolerance: fixed
family: bert
license: Apache-2.0
repository: cross-encoder/ms-marco-MiniLM-L6-v2
revision: 233902d25c440f23af6f7d6e94d2946bac0bee0a
digests:
  model.safetensors: sha256:821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae
head: classifier
pairs: true
demands: {matmul: {min: 24}}
cases:
  - {name: pair, text: "What is a shader? [SEP] A shader is a small program that runs on a GPU."}
  - name: ranking
    text:
      - How deep is the lake? [SEP] The lake is 406 metres deep at its northern end.
      - How deep is the lake? [SEP] Boats can be hired on the lake from May until September.
      - How deep is the lake? [SEP] Knead the dough for ten minutes.
