generator: raman
dataset_id: spirits-train
role: train
n_records: 2000
