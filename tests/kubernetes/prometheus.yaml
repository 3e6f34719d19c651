# What the Prometheus Operator would make of the chart's PodMonitor.
global: {scrape_interval: 5s, evaluation_interval: 5s}

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: quadrat
    authorization: {credentials: tests-may-read}
    kubernetes_sd_configs:
      - {role: pod, kubeconfig_file: ../node/kubeconfig.yaml}
    relabel_configs:
      - source_labels:
          - __meta_kubernetes_pod_label_app_kubernetes_io_name
          - __meta_kubernetes_pod_container_port_name
        regex: quadrat;http
        action: keep
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
