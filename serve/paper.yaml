# The paper's setting: `serve deploy serve/paper.yaml`. A retriever takes one GPU of 48 GB or more, a vLLM reader two.
# The nodes' environment names the corpus (DRPIXEL_CORPUS) and holds the key (DRPIXEL_API_KEY).
proxy_location: EveryNode
http_options:
  host: 0.0.0.0
  port: 8000
applications:
  - name: drpixel
    import_path: drpixel.service.application:build
    route_prefix: /
    runtime_env:
      env_vars: {RAY_max_direct_call_object_size: "4000000", MALLOC_ARENA_MAX: "2"}  # as in service/application.py
    args:
      config: [paper]
    deployments:
      - name: gateway
        num_replicas: 2
        ray_actor_options: {num_cpus: 0.5}
      - name: retriever
        num_replicas: auto
        autoscaling_config: {min_replicas: 1, max_replicas: 4, target_ongoing_requests: 8}
        ray_actor_options: {num_cpus: 2, num_gpus: 1}
      - name: agent
        num_replicas: auto
        autoscaling_config: {min_replicas: 1, max_replicas: 4, target_ongoing_requests: 12}
        ray_actor_options: {num_cpus: 1}
      - name: reader
        num_replicas: auto
        autoscaling_config: {min_replicas: 1, max_replicas: 4, target_ongoing_requests: 16}
