format: 1
name: hidden
version: 1.0.0
task: forecast
data:
  variable: t
  leads: [1, 2]
  every: 4
  gated: true
splitter: {method: causal, train_end: '2020-01-24T18:00:00', val_end: '2020-02-01T18:00:00'}
correlation_km: 99.0
correlation_days: 0.39
metrics: [rmse, mae, bias, acc]
baselines:
- name: persistence
  settings: {anomalies: false}
- name: climatology
  settings: {frequency: monthly}
inputs:
- kind: dense-grid
  variables:
    state:
      dims: [init_time, history, lat, lon]
      units: K
outputs:
- kind: trajectory
  variables:
    t:
      dims: [init_time, lead_time, lat, lon]
      units: K
train: {dataset: hidden-4801a73805-train, inputs: b85cb0740758127be0c427c5d331846973a9a93a4fbed5b870835e7908bf33e7,
  truth: 4ecf4e315812673d18140b6ce635485e21fbaaa05d328dc09bf154ce4e6b9251}
val: {dataset: hidden-4801a73805-val, inputs: 86a65487a80d4d9b1b5c4dec5d503884a7046e6c96de08cd4c74ce115cea60cb,
  truth: db673b0e9c2405223592a9feae066369a9776e547ff8c53abd043c966dc1fbee}
test: {dataset: hidden-4801a73805-test, inputs: 496820fc83dbc68f443b03e610760d5465fd474c85f0a62f2973a55d28e02a64,
  truth: 3baa84c14da4bca05e0fa48155b1cb6401796b708cd504baac0e52298cd4730e}
track: analysis
baseline_scores:
  val:
    persistence: {analysis/rmse: 3.458924, analysis/mae: 3.137079, analysis/bias: -3.131777, analysis/acc: -0.500129,
      analysis/lead_time=6/rmse: 2.232276, analysis/lead_time=6/mae: 2.031397, analysis/lead_time=6/bias: -2.020035,
      analysis/lead_time=6/acc: 0.172459, analysis/lead_time=12/rmse: 4.251191, analysis/lead_time=12/mae: 4.10455,
      analysis/lead_time=12/bias: -4.10455, analysis/lead_time=12/acc: -0.7918007}
    climatology: {analysis/rmse: 1.784359, analysis/mae: 1.477134, analysis/bias: -1.13041, analysis/lead_time=6/rmse: 0.9257607,
      analysis/lead_time=6/mae: 0.7613657, analysis/lead_time=6/bias: -0.02248147, analysis/lead_time=12/rmse: 2.284727,
      analysis/lead_time=12/mae: 2.103431, analysis/lead_time=12/bias: -2.099848}
  test:
    persistence: {analysis/rmse: 3.234141, analysis/mae: 2.912586, analysis/bias: -2.909731, analysis/acc: -0.434221,
      analysis/lead_time=6/rmse: 2.147192, analysis/lead_time=6/mae: 1.949809, analysis/lead_time=6/bias: -1.944099,
      analysis/lead_time=6/acc: 0.2110443, analysis/lead_time=12/rmse: 4.038428, analysis/lead_time=12/mae: 3.875362,
      analysis/lead_time=12/bias: -3.875362, analysis/lead_time=12/acc: -0.7507983}
    climatology: {analysis/rmse: 1.649904, analysis/mae: 1.331942, analysis/bias: -0.9751683, analysis/lead_time=6/rmse: 0.8989186,
      analysis/lead_time=6/mae: 0.7170608, analysis/lead_time=6/bias: -0.01997141, analysis/lead_time=12/rmse: 2.15321,
      analysis/lead_time=12/mae: 1.946824, analysis/lead_time=12/bias: -1.930365}
draft_hash: daf90e75302a8d99d31944ee9cfab429fb65f5dc66629ea7fb96598301793b1f
