# The cpu profile on a cluster: `serve deploy serve/cpu.yaml`. The reader runs in process, in its own deployment.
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
      config: [cpu]
    deployments:
      - name: gateway
        num_replicas: 2
        ray_actor_options: {num_cpus: 0.5}
      - name: retriever
        num_replicas: auto
        autoscaling_config: {min_replicas: 2, max_replicas: 8, target_ongoing_requests: 8}
        ray_actor_options: {num_cpus: 2}
      - name: agent
        num_replicas: auto
        autoscaling_config: {min_replicas: 1, max_replicas: 4, target_ongoing_requests: 12}
        ray_actor_options: {num_cpus: 1}
      - name: reader
        num_replicas: auto
        autoscaling_config: {min_replicas: 1, max_replicas: 4, target_ongoing_requests: 1}
        ray_actor_options: {num_cpus: 4}
