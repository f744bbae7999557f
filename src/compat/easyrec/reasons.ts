// Why settings that no reader asks for are not carried over, by their names in EasyRec's protos.

const NAMES_BY_REASON: Record<string, string> = {
  "it changes only EasyRec's speed":
    "prefetch_size num_parallel_calls max_partitions eval_batch_size embedding_on_cpu use_cache init_capacity max_capacity",
  "it changes only EasyRec's logs":
    "log_step_count_steps save_summary_steps summary_model_vars is_profiling tf_summary loss_name",
  "mpirun starts the ranks, which share each batch":
    "train_distribute num_gpus_per_worker protocol inter_op_parallelism_threads intra_op_parallelism_threads startup_delay_steps replicas_to_aggregate shard file_shard chief_redundant pai_worker_queue pai_worker_slice_num",
  "each task has its own fixed metrics, and AUC has no thresholds to set":
    "num_thresholds accuracy recall max_f1 mean_absolute_error mean_squared_error root_mean_squared_error recall_at_topk precision_at_topk session_auc gauc reduction",
  "evaluation takes all of data.eval": "num_examples max_evals eval_online save_graph",
  "it selects features with learned noise, which recloom lacks; explaining a score shows what each adds":
    "variational_dropout",
  "recloom has no distillation, so the teacher's column is not read": "kd",
  "every weight is trained, at its optimizer's rate": "freeze_gradient embedding_learning_rate_multiplier",
  "weights start as recloom's do": "initializer",
  "TensorFlow's checkpoints are not read": "restore_filters fine_tune_ckpt_var_map force_restore_shape_compatible",
  "a run ends by its steps or epochs, or when it is stopped": "dead_line enable_oss_stop_signal",
  "every row counts; a column in labels.NAME.weight can limit a label to some":
    "task_space_indicator_label task_space_indicator_name task_space_indicator_value in_task_space_weight out_task_space_weight",
  "the loss is cross-entropy or the squared error, with a fixed weight":
    "f1_reweighted_loss binary_focal_loss pairwise_loss pairwise_focal_loss pairwise_logistic_loss pairwise_hinge_loss jrc_loss listwise_rank_loss listwise_distill_loss learn_loss_weight",
  "a row is one flat list of the input_fields; flatten other files first":
    "rtp_separator selected_cols selected_col_types",
  "recloom reads files; name some on the command line":
    "kafka_train_input kafka_eval_input datahub_train_input datahub_eval_input hive_train_input hive_eval_input binary_train_input binary_eval_input parquet_train_input parquet_eval_input",
  "a label is one value in each row": "label_dim label_sep",
  "each record of a TFRecord file is read as one row; write them so": "n_data_batch_tfrecord",
  "every table grows as ids arrive": "use_embedding_variable",
  "it is found from the file's content": "data_compression_type",
  "Python is not run; apply it to the data first":
    "user_define_fn user_define_fn_path user_define_fn_res_type extra_label_func",
  "a short last batch is trained on too": "drop_remainder",
  "recloom neither reports it as a metric, nor rounds numbers into ids": "precision",
  "only a model with a softmax over items draws negatives":
    "negative_sampler negative_sampler_v2 hard_negative_sampler hard_negative_sampler_v2 negative_sampler_in_memory",
  "the batch's other items are always negatives": "ignore_in_batch_neg_sam",
  "only a sequence's items are split again": "seq_multi_sep",
  "a key is mapped to the positions' width by one linear layer": "transform_dnn",
  "this class does not read it in EasyRec either": "din_towers bst_towers use_variant",
  "it has no effect on this type of feature": "separator combiner",
};

export const REASONS: ReadonlyMap<string, string> = new Map(
  Object.entries(NAMES_BY_REASON).flatMap(([reason, names]) => names.split(" ").map((name) => [name, reason] as const)),
);
