# Alerts for Tailrace jobs. List this file under `rule_files` in prometheus.yml, and fit the thresholds to your jobs.
groups:
  - name: tailrace
    rules:
      # `up` has the name that prometheus.yml gives to the scrape job.
      - alert: TailraceDown
        expr: up{job="tailrace"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses the token"

      - alert: TailraceRestarting
        expr: sum by (job_name) (increase(flink_jobmanager_job_numRestarts[10m])) > 2
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} keeps restarting; /jobs/ID/exceptions says why"

      - alert: TailraceCheckpointsFailing
        expr: sum by (job_name) (increase(flink_jobmanager_job_numberOfFailedCheckpoints[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A checkpoint of {{ $labels.job_name }} has failed"

      # Sinks pass nothing on. The span must be longer than the job's longest window.
      - alert: TailraceNoOutput
        expr: >
          sum by (job_name, operator_id, operator_name) (increase(
            flink_taskmanager_job_task_operator_numRecordsOut{operator_name!~"INSERT_INTO_.*|SELECT"}[10m]
          )) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.operator_name }} of {{ $labels.job_name }} passes no rows on"

      # Operators hear of a source's watermark only at the ends of their windows, so theirs counts only where no source
      # has one. One that has not started is the least BIGINT.
      - alert: TailraceWatermarkBehind
        expr: >
          (
            max by (job_name) (flink_taskmanager_job_task_operator_watermarkLag)
            or time() * 1000 - min by (job_name) (flink_taskmanager_job_task_operator_currentOutputWatermark > -9e18)
          ) > 5 * 60 * 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Event time in {{ $labels.job_name }} is over 5 minutes behind the clock"

      - alert: TailraceFallingBehind
        expr: sum by (job_name, operator_name) (flink_taskmanager_job_task_operator_pendingRecords) > 100000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.operator_name }} of {{ $labels.job_name }} has over 100,000 rows to read"

      - alert: TailraceMemoryNearLimit
        expr: flink_taskmanager_Status_JVM_Memory_Heap_Used / flink_taskmanager_Status_JVM_Memory_Heap_Max > 0.9
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} uses over 90% of its memory; lower tailrace.memory-limit or give it more"

      - alert: TailraceDiagnosis
        expr: max by (job_name, operator_name, kind) (tailrace_diagnosis) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} at {{ $labels.operator_name }} of {{ $labels.job_name }}; the log has the remedy"
