# The released interface, which test_interface.py holds tank to. Add to it; never remove a word.
# `--name=` takes a value, and `--name=...` may repeat. A number is a Python parameter's position.
GET: /compare.html?before=good&after=bad /index.html /ir/roots.mlir /model/roots.html /refs/latest
  /reproducer/2.zip /result/2.html /run/good.html /runs.html /zoo.html
GET /api/v1/changes: changes
GET /api/v1/changes .changes[]: after before case differences id kind measure message model
  note regression result_after result_before run_after run_before status_after status_before
  step target
GET /api/v1/changes .changes[].differences[]: after before name
GET /api/v1/changes?: limit model offset run_id state
GET /api/v1/compare: results targets
GET /api/v1/compare .results[]: after before case model target
GET /api/v1/compare .results[].after: id max_abs_error median_ms outcome prompt_ms started status
  token_ms
GET /api/v1/compare .results[].before: id max_abs_error median_ms outcome prompt_ms started
  status token_ms
GET /api/v1/compare .targets[]: differences shaders target time_ratio
GET /api/v1/compare .targets[].differences[]: after before name
GET /api/v1/compare .targets[].shaders: changed compared instructions registers spills
GET /api/v1/compare .targets[].shaders.instructions: after before helped hurt
GET /api/v1/compare .targets[].shaders.registers: after before helped hurt
GET /api/v1/compare .targets[].shaders.spills: after before helped hurt
GET /api/v1/compare?: after before limit offset
GET /api/v1/models: models
GET /api/v1/models .models[]: description digest has_results labels name
GET /api/v1/models/roots: series
GET /api/v1/models/roots .series[]: baseline_ms baseline_prompt_ms baseline_token_ms case history
  latest target
GET /api/v1/models/roots .series[].history[]: id max_abs_error median_ms outcome prompt_ms started
  status token_ms
GET /api/v1/models/roots .series[].latest: artifact backend binaries bounds build cached case
  check command compile_ms device device_bytes dispatches driver environment expected flags
  host id kernel_check layers max_abs_error max_ratio median_ms message model outcome peak_bytes
  prompt_ms reason run_id samples_ms shapes status step target timeout token_ms tolerance triage
  variables wall_ms warning
GET /api/v1/models/roots .series[].latest.bounds[]: atol calibrated max_abs_error open_elements
  output rms rms_error rtol sensitivity used widened
GET /api/v1/models/roots .series[].latest.kernel_check: coverage culprit dispatches message
  used
GET /api/v1/models/roots .series[].latest.triage: backend bound build case cause compilations
  complete culprit device driver features first_non_finite kernels message model reproducer
  same_cause_as status step summary suspects verdict
GET /api/v1/models/roots .series[].latest.triage.culprit: dispatch inputs kind name ops outputs
  worst
GET /api/v1/models/roots .series[].latest.triage.culprit.ops[]: body name op type
GET /api/v1/models/roots .series[].latest.triage.culprit.worst: expected got index
GET /api/v1/models/roots .series[].latest.triage.first_non_finite: before dispatch index name
  overflow value
GET /api/v1/models/roots .series[].latest.triage.kernels[]: kind max_abs_error max_ratio name
GET /api/v1/models/roots?: limit target
GET /api/v1/results: results
GET /api/v1/results .results[]: artifact backend binaries bounds build cached case check command
  compile_ms device device_bytes dispatches driver environment expected flags host id kernel_check
  layers max_abs_error max_ratio median_ms message model outcome peak_bytes prompt_ms reason
  run_id samples_ms shapes status step target timeout token_ms tolerance triage variables wall_ms
  warning
GET /api/v1/results .results[].bounds[]: atol calibrated max_abs_error open_elements output
  rms rms_error rtol sensitivity used widened
GET /api/v1/results .results[].kernel_check: coverage culprit dispatches message used
GET /api/v1/results .results[].triage: backend bound build case cause compilations complete
  culprit device driver features first_non_finite kernels message model reproducer same_cause_as
  status step summary suspects verdict
GET /api/v1/results .results[].triage.culprit: dispatch inputs kind name ops outputs worst
GET /api/v1/results .results[].triage.culprit.ops[]: body name op type
GET /api/v1/results .results[].triage.culprit.worst: expected got index
GET /api/v1/results .results[].triage.first_non_finite: before dispatch index name overflow
  value
GET /api/v1/results .results[].triage.kernels[]: kind max_abs_error max_ratio name
GET /api/v1/results/2: artifact backend binaries bounds build cached case changes check command
  compile_ms device device_bytes device_features dispatches driver environment expected flags
  follows grown_kernels host id kernel_check layers log max_abs_error max_ratio median_ms message
  model outcome peak_bytes profile prompt_ms reason reproducer run_id samples_ms shaders shapes
  status step target timeout token_ms tolerance triage variables wall_ms warning
GET /api/v1/results/2 .bounds[]: atol calibrated max_abs_error open_elements output rms rms_error
  rtol sensitivity used widened
GET /api/v1/results/2 .changes[]: after before case differences id kind measure message model
  note regression result_after result_before run_after run_before status_after status_before
  step target
GET /api/v1/results/2 .changes[].differences[]: after before name
GET /api/v1/results/2 .grown_kernels[]: after_ms before_ms name
GET /api/v1/results/2 .kernel_check: coverage culprit dispatches message used
GET /api/v1/results/2 .profile[]: duration_ms kind name
GET /api/v1/results/2 .shaders[]: features form name statistics
GET /api/v1/results/2 .triage: backend bound build case cause compilations complete culprit
  device driver features first_non_finite kernels message model reproducer same_cause_as status
  step summary suspects verdict
GET /api/v1/results/2 .triage.culprit: dispatch inputs kind name ops outputs worst
GET /api/v1/results/2 .triage.culprit.ops[]: body name op type
GET /api/v1/results/2 .triage.culprit.worst: expected got index
GET /api/v1/results/2 .triage.first_non_finite: before dispatch index name overflow value
GET /api/v1/results/2 .triage.kernels[]: kind max_abs_error max_ratio name
GET /api/v1/results?: limit offset run_id
GET /api/v1/runs: runs
GET /api/v1/runs .runs[]: baseline counts finished labels reported_shards run_id shard_count
  snapshot started verdict
GET /api/v1/runs .runs[].counts: compiled failure flake infra known-failure known-flake pass
  skipped unexpected-pass
GET /api/v1/runs/bad: baseline counts coverage finished labels missing_shards reported_shards
  run_id shard_count snapshot started verdict
GET /api/v1/runs/bad .counts: compiled failure flake infra known-failure known-flake pass skipped
  unexpected-pass
GET /api/v1/runs/bad .coverage[]: features target
GET /api/v1/runs/bad .coverage[].features[]: compiled name ran
GET /api/v1/runs?: before limit
GET /health: latest_run status version
GET /metrics: tank_last_run_timestamp_seconds tank_missing_shards tank_open_regressions tank_open_regressions{kind}
  tank_results tank_results{outcome} tank_results{target}
POST /api/v1/acknowledgements: acknowledged
POST /api/v1/records: changes
POST /api/v1/records .changes[]: after before case differences id kind measure message model
  note regression result_after result_before run_after run_before status_after status_before
  step target
expectations[]: backend build case device driver flaky kernel max_error message model reason
  skip status step target
expectations[].status: compile-error compiled crash infra mismatch pass ran timeout unsupported
job: estimates expectations fuzz labels mode models plain_http remote repeat reports server
  tag targets timeout triage_budget webhook webhook_format
job.fuzz: count minutes seed
job.mode: both consume produce
job.reports: csv html json junit markdown records
job.targets[]: atol backend check compile_command compile_only device environment flags models
  name repeat rtol run_command run_flags shapes timeout tools version_command
job.targets[].backend: command iree-cpu iree-vulkan vulkan
job.targets[].check: kernels outputs
job.webhook_format: json teams text
spec of bert: cases config constant_outputs demands description digests dtype family folder
  head labels license name pairs quantization repository revision seed tolerance weights
spec of bert.cases: batch inputs length name text tolerance
spec of bert.config: hidden_act hidden_size intermediate_size layer_norm_eps max_position_embeddings
  num_attention_heads num_hidden_layers num_labels type_vocab_size vocab_size
spec of bert.head: classifier mean none pooler
spec of dlrm: bag_sizes bottom cases collisions constant_outputs demands description dtype family
  interaction labels license max_rows md_alpha md_round name qr quantization seed tables tolerance
  top weighted weights
spec of dlrm-hstu: cases categories constant_outputs demands description dim dtype family head_dim
  heads items labels layers license max_candidates max_history name seed tolerance users weights
spec of dlrm-hstu.cases: candidates history inputs name tolerance
spec of dlrm-hstu.dtype: bf16 f16 f32
spec of dlrm-torchrec: bag_sizes bottom branch1 branch2 cases constant_outputs cross_layers
  cross_rank demands description dtype family interaction labels license max_rows name quantization
  seed tables tolerance top weights
spec of dlrm-torchrec.cases: batch distribution ids_per_bag inputs name tolerance
spec of dlrm-torchrec.interaction: dcn dot projection
spec of dlrm.cases: batch distribution ids_per_bag inputs name tolerance
spec of dlrm.interaction: cat dot itself
spec of embedding: cases constant_outputs demands description dim dtype family hashed ids_dtype
  labels license name padding_idx rows scale seed tolerance weights
spec of embedding-bag: cases collisions constant_outputs demands description dim dtype family
  ids_dtype labels license mode name offsets offsets_dtype padding_idx pooled_dim qr rows scale
  seed tolerance weighted weights
spec of embedding-bag.cases: batch distribution ids_per_bag inputs name tolerance
spec of embedding-bag.dtype: bf16 f16 f32 int4 int8
spec of embedding-bag.mode: max mean sum
spec of embedding-bag.offsets: include_last none starts
spec of embedding-bag.qr: add concat mult none
spec of embedding-collection: cases constant_outputs demands description family labels license
  name seed tables tolerance weights
spec of embedding-collection.cases: batch distribution ids_per_bag inputs name tolerance
spec of embedding-collection.tables: dim features mode name rows
spec of embedding.cases: batch distribution ids_per_bag inputs name tolerance
spec of embedding.dtype: bf16 f16 f32
spec of embedding.ids_dtype: i32 i64
spec of embedding.tolerance: atol output rtol why
spec of import: capacity carry cases constant_outputs demands description digests family function
  goldens inputs labels license name repository revision source steps stop_ids tokenizer tolerance
spec of import.tolerance: atol rtol why
spec of llama: capacity cases config constant_outputs demands description digests dtype family
  folder labels license name quantization repository revision seed tolerance weights
spec of llama.cases: length name steps text tokens tolerance
spec of llama.config: attention_bias eos_token_id head_dim hidden_act hidden_size intermediate_size
  max_position_embeddings mlp_bias model_type num_attention_heads num_hidden_layers num_key_value_heads
  rms_norm_eps rope_scaling rope_theta tie_word_embeddings vocab_size
spec of llama.dtype: bf16 f16 f32
spec of llama.quantization: none q4 q8
spec of resnet: cases config constant_outputs demands description digests dtype family folder
  image_size labels license name repository revision seed tolerance weights
spec of resnet.cases: batch inputs name tolerance
spec of resnet.config: depths downsample_in_bottleneck downsample_in_first_stage embedding_size
  hidden_sizes layer_type num_channels num_labels
spec of resnet.dtype: bf16 f16 f32
spec.demands: attention bags dispatches elements elements.lanes gather generic matmul matmul.cooperative
  matmul.elements matmul.lanes matmul.registers matmul.shared matmul.split matmul.vector reduce
  rows.invocation rows.strided rows.subgroup rows.workgroup scan
spec.family: bert dlrm dlrm-hstu dlrm-torchrec embedding embedding-bag embedding-collection
  import llama resnet
tank: bisect devices diff expect export fetch fsck fuzz gc gen import ls nightly push report
  rm run serve show triage
tank bisect: --atol= --backend= --case= --check= --compile-command= --compile-only --device=
  --flag= --flag=... --help --json --message= --no-cache --plain-http --remote= --repeat= --reproducer=
  --rtol= --run-command= --run-flag= --run-flag=... --runs= --shapes= --slower= --status= --step
  --tank= --timeout= --tools= --version-command=
tank bisect --json: case command first_bad last_good measure model steps summary suspects
tank bisect --json .steps[]: build compiler driver failures message ratio runs status subject
  verdict
tank devices: --help --json --tank=
tank devices --json: devices flags
tank devices --json .devices[]: default driver float64 index int64 memory_bytes name type vulkan
tank diff: --help --json --tank=
tank diff --json: artifacts same
tank diff --json .artifacts[]: after before change differences name
tank diff --json .artifacts[].differences[]: detail item part
tank expect: --help --json --reason= --run-id= --shark= --tank=
tank expect --json: added removed
tank expect --json .added[]: backend build case device driver flaky kernel max_error message
  model reason status step target
tank expect --json .removed[]: backend build case device driver flaky kernel max_error message
  model reason status step target
tank export: --case= --format= --help --json --tank=
tank export --format: files inline shark
tank export --json: digest directory format labels name size_bytes
tank fetch: --help --json --plain-http --tag= --tank=
tank fetch --json: artifacts blobs_transferred bytes_transferred error remote
tank fetch --json .artifacts[]: digest labels name size_bytes
tank fsck: --help --json --plain-http --remote= --tank=
tank fsck --json: blobs_checked blobs_repaired bytes_checked faults
tank fsck --json .faults[]: digest kind message needed_by
tank fuzz: --atol= --backend= --check= --compile-command= --compile-only --count= --device=
  --flag= --flag=... --help --json --max-findings= --minutes= --no-cache --output= --rtol= --run-command=
  --run-flag= --run-flag=... --seed= --shapes= --shard= --start= --tank= --timeout= --tools=
  --version-command=
tank fuzz --json: backend build device digest driver findings models passed seed unconfirmed
  unconfirmed_failures unsupported
tank fuzz --json .findings[]: cause causes command folder message model models number status
  triage
tank fuzz --json .findings[].triage: backend bound build case cause compilations complete culprit
  device driver features first_non_finite kernels message model reproducer same_cause_as status
  step summary suspects verdict
tank fuzz --json .findings[].triage.culprit: dispatch inputs kind name ops outputs worst
tank fuzz --json .findings[].triage.culprit.ops[]: body name op type
tank fuzz --json .findings[].triage.culprit.worst: expected got index
tank fuzz --json .findings[].triage.features[]: flag goes_away status
tank fuzz --json .findings[].triage.kernels[]: kind max_abs_error max_ratio name
tank gc: --dry-run --help --json --keep-days= --keep-logs= --keep= --tank=
tank gc --json: blobs_removed bytes_removed dry_run logs_removed tags_removed
tank gen: --checkpoint= --help --json --list --tank=
tank gen --json: artifacts error failed models
tank gen --json .artifacts[]: digest labels name size_bytes
tank gen --json .failed[]: message name
tank gen --json .models[]: description labels name
tank import: --atol= --capacity= --carry= --carry=... --cases= --function= --golden= --golden=...
  --help --input= --input=... --json --name= --rtol= --stop-id= --stop-id=... --tank= --tokenizer=
tank import --json: digest format labels name size_bytes warnings
tank ls: --help --json --plain-http --tag= --tank=
tank ls --json: artifacts tags
tank ls --json .artifacts[]: digest labels name size_bytes
tank nightly: --baseline= --csv= --help --html= --json --junit= --label= --label=... --markdown=
  --mode= --no-cache --pin --records= --restart --run-id= --shard= --snapshot= --tank=
tank nightly --json: baseline changes counts finished labels missing_shards results run_id shard_count
  snapshot started verdict
tank nightly --json .changes[]: after before case differences id kind measure message model
  note regression result_after result_before run_after run_before status_after status_before
  step target
tank nightly --json .changes[].differences[]: after before name
tank nightly --json .counts: compiled failure flake infra known-failure known-flake pass skipped
  unexpected-pass
tank nightly --json .results[]: artifact backend binaries bounds build cached case check command
  compile_ms device device_bytes dispatches driver environment expected flags host kernel_check
  layers max_abs_error max_ratio median_ms message model outcome peak_bytes prompt_ms reason
  samples_ms shapes status step target timeout token_ms tolerance triage variables wall_ms warning
tank nightly --json .results[].bounds[]: atol calibrated max_abs_error open_elements output
  rms rms_error rtol sensitivity used widened
tank nightly --json .results[].kernel_check: coverage culprit dispatches message used
tank nightly --json .results[].triage: backend bound build case cause compilations complete
  culprit device driver features first_non_finite kernels message model reproducer same_cause_as
  status step summary suspects verdict
tank nightly --json .results[].triage.culprit: dispatch inputs kind name ops outputs worst
tank nightly --json .results[].triage.culprit.ops[]: body name op type
tank nightly --json .results[].triage.culprit.worst: expected got index
tank nightly --json .results[].triage.first_non_finite: before dispatch index name overflow
  value
tank nightly --json .results[].triage.kernels[]: kind max_abs_error max_ratio name
tank push: --from= --help --json --plain-http --tag= --tank=
tank push --json: artifacts blobs_transferred bytes_transferred remote snapshot tag
tank push --json .artifacts[]: digest labels name size_bytes
tank report: --acknowledge= --check --csv= --help --html= --import= --import=... --json --junit=
  --markdown= --note= --run-id= --tank=
tank report --csv: artifact backend build cached case check command compile_ms device device_bytes
  dispatches driver environment expected flags host layers max_abs_error max_ratio median_ms
  message model outcome peak_bytes prompt_ms reason run_id shapes status step target timeout
  token_ms tolerance wall_ms warning
tank report --json: baseline changes counts finished labels missing_shards open_regressions
  results run_id shard_count snapshot started verdict
tank report --json .changes[]: after before case differences id kind measure message model note
  regression result_after result_before run_after run_before status_after status_before step
  target
tank report --json .changes[].differences[]: after before name
tank report --json .counts: compiled failure flake infra known-failure known-flake pass skipped
  unexpected-pass
tank report --json .open_regressions[]: after before case differences id kind measure message
  model note regression result_after result_before run_after run_before status_after status_before
  step target
tank report --json .open_regressions[].differences[]: after before name
tank report --json .results[]: artifact backend binaries bounds build cached case check command
  compile_ms device device_bytes dispatches driver environment expected flags host kernel_check
  layers max_abs_error max_ratio median_ms message model outcome peak_bytes prompt_ms reason
  samples_ms shapes status step target timeout token_ms tolerance triage variables wall_ms warning
tank report --json .results[].bounds[]: atol calibrated max_abs_error open_elements output rms
  rms_error rtol sensitivity used widened
tank report --json .results[].kernel_check: coverage culprit dispatches message used
tank report --json .results[].triage: backend bound build case cause compilations complete culprit
  device driver features first_non_finite kernels message model reproducer same_cause_as status
  step summary suspects verdict
tank report --json .results[].triage.culprit: dispatch inputs kind name ops outputs worst
tank report --json .results[].triage.culprit.ops[]: body name op type
tank report --json .results[].triage.culprit.worst: expected got index
tank report --json .results[].triage.first_non_finite: before dispatch index name overflow value
tank report --json .results[].triage.kernels[]: kind max_abs_error max_ratio name
tank rm: --help --json --tank=
tank rm --json: artifacts
tank rm --json .artifacts[]: digest labels name size_bytes
tank run: --atol= --backend= --case= --check= --compile-command= --compile-only --device= --dump=
  --flag= --flag=... --function= --generate= --help --input= --input=... --json --no-cache --output-dir=
  --plain-http --profile --remote= --repeat= --rtol= --run-command= --run-flag= --run-flag=...
  --shapes= --tank= --text= --text=... --timeout= --tools= --trace= --version-command=
tank run --check: kernels outputs
tank run --flag: addressing=bindings addressing=pointers addressing=texels bindings=small dot=off
  dot=on form=attention form=bags form=elements form=elements.lanes form=matmul.cooperative
  form=matmul.elements form=matmul.lanes form=matmul.registers form=matmul.shared form=matmul.split
  form=matmul.vector form=rows.invocation form=rows.strided form=rows.subgroup form=rows.workgroup
  form=scan half=off half=on int64=off math=builtin math=tank matrices=off matrices=on subgroups=off
  subgroups=on tiling=cpu tiling=gpu
tank run --json: results trace
tank run --json .results[]: artifact backend bounds build cached case compile_ms counters device
  device_bytes device_features dispatches driver forms kernel_check log max_abs_error max_ratio
  median_ms message model peak_bytes profile prompt_ms samples_ms shaders status step steps
  text token_ms tokens wall_ms warning worst
tank run --json .results[].bounds[]: atol calibrated max_abs_error open_elements output rms
  rms_error rtol sensitivity used widened
tank run --json .results[].counters[]: dispatches invocations
tank run --json .results[].forms[]: dispatches invocations
tank run --json .results[].kernel_check: coverage culprit dispatches message used
tank run --json .results[].profile[]: duration_ms kind name start_ms
tank run --json .results[].shaders[]: features form name statistics
tank run --json .results[].worst: golden got index output
tank run --shapes: dynamic static
tank serve: --help --import= --json --listen= --tank=
tank show: --help --json --tank=
tank show --json: attachments carries cases constraints decoder demands digest format function
  inputs labels name outputs provenance size_bytes weights
tank show --json .carries[]: input output
tank show --json .cases[]: goldens inputs name steps
tank show --json .cases[].goldens[]: atol dtype rms rtol sensitivity shape
tank show --json .cases[].inputs[]: dtype shape
tank show --json .cases[].steps[]: goldens inputs
tank show --json .cases[].steps[].goldens[]: atol dtype rtol shape
tank show --json .cases[].steps[].inputs[]: dtype shape
tank show --json .constraints[]: closed ids input max min rule table
tank show --json .decoder: capacity logits position stop_ids tokens
tank show --json .inputs[]: dtype name shape
tank show --json .inputs[].shape[]: offset scale symbol
tank show --json .outputs[]: dtype name shape
tank show --json .outputs[].shape[]: offset scale symbol
tank show --json .weights[]: dtype name shape
tank triage: --atol= --backend= --budget= --case= --check= --compile-command= --compile-only
  --device= --flag= --flag=... --help --json --no-cache --plain-http --remote= --reproducer=
  --rtol= --run-command= --run-flag= --run-flag=... --shapes= --tank= --timeout= --tools= --version-command=
tank triage --json: backend bound build case cause compilations complete culprit device driver
  features first_non_finite kernels message model reproducer same_cause_as status step summary
  suspects verdict
tank triage --json .bound: atol output rtol
tank triage --json .culprit: dispatch inputs kind name ops outputs worst
tank triage --json .culprit.ops[]: body name op type
tank triage --json .culprit.worst: expected got index
tank triage --json .features[]: flag goes_away status
tank triage --json .first_non_finite: before dispatch index name overflow value
tank triage --json .first_non_finite.before[]: largest name
tank triage --json .kernels[]: kind max_abs_error max_ratio name
tank_zoo: Call Model TankError TankWarning add_causal_lm add_jax add_torch load run
tank_zoo.Call: 0:args=() 1:kwargs=None
tank_zoo.Model: 0:ir 1:function 2:inputs 3:goldens
tank_zoo.TankError: RuntimeError
tank_zoo.TankWarning: UserWarning
tank_zoo.add_causal_lm: 0:name 1:model 2:tokenizer=None atol=None capacity=None prompts=() rtol=None
  steps=3
tank_zoo.add_jax: 0:name 1:fn 2:args 3:kwargs=None atol=None cases=() rtol=None
tank_zoo.add_torch: 0:name 1:module 2:args 3:kwargs=None atol=None cases=() dynamic_shapes=None
  rtol=None steps=()
tank_zoo.load: 0:name 1:case=None
tank_zoo.run: 0:name 1:inputs 2:device=None
webhook: regressions run_id text
webhook .regressions[]: after before case differences id kind measure message model note regression
  result_after result_before run_after run_before status_after status_before step target
webhook .regressions[].differences[]: after before name
