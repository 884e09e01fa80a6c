# Prometheus alert rules. `make check-deploy` tests them with promtool.
groups:
  - name: samesong
    rules:
      - alert: SamesongNotReady
        expr: samesong_ready == 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: A service has not been ready for ten minutes. Its log says which server is at fault.
      - alert: SamesongConsumerHeldUp
        expr: samesong_consumer_ready == 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: A consumer is held up by the database, the broker, the audio storage or a shard.
      - alert: SamesongFallingBehind
        expr: >-
          sum by (topic) (samesong_consumer_lag) > 1000
          and sum by (topic) (delta(samesong_consumer_lag[30m])) >= 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: A backlog is not shrinking. Add replicas of its consumer.
      - alert: SamesongCatchingUp
        expr: max(samesong_restore_lag) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: The catalog was restored, and refuses queries until it has caught up.
      - alert: SamesongShardDown
        expr: sum by (shard) (rate(samesong_shard_failures_total[5m])) > 0
        for: 6m
        labels: {severity: page}
        annotations:
          summary: No replica of a shard answers, so queries are refused or partial.
      - alert: SamesongCallsFailing
        expr: >-
          sum(rate(samesong_calls_total{code=~"INTERNAL|UNAVAILABLE|RESOURCE_EXHAUSTED"}[5m]))
          > 0.05 * sum(rate(samesong_calls_total[5m]))
        for: 10m
        labels: {severity: page}
        annotations:
          summary: More than one call in twenty fails.
      - alert: SamesongDeadLetters
        expr: sum(increase(samesong_dead_letters_total[1h])) > 0
        labels: {severity: ticket}
        annotations:
          summary: Some changes could not be applied. `samesong-service replay --dry-run` lists them.
      - alert: SamesongRecordsSkipped
        expr: sum(increase(samesong_unmatched_total[1h])) > 0
        labels: {severity: ticket}
        annotations:
          summary: Some tracks could not be checked or published. See the verification log.
      - alert: SamesongMatchesStuck
        expr: max(samesong_unpublished) > 0 and max(delta(samesong_unpublished[30m])) >= 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: The matches topic is falling behind the links.
      - alert: SamesongCatalogShrank
        expr: >-
          max(samesong_catalog_tracks{which="all"})
          < 0.9 * max(samesong_catalog_tracks{which="all"} offset 1h)
        labels: {severity: page}
        annotations:
          summary: The catalog has lost a tenth of its tracks within an hour.
