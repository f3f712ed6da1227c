apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [job.yaml]
components: [../common]

configMapGenerator:
  - name: drpixel-distil
    options: {disableNameSuffixHash: true}
    files: [settings.yaml]

patches:
  - target: {kind: RayJob}
    patch: |
      - op: add
        path: /spec/rayClusterSpec/headGroupSpec/template/spec/volumes
        value: [{name: settings, configMap: {name: drpixel-distil}}]
      - op: add
        path: /spec/rayClusterSpec/headGroupSpec/template/spec/containers/0/volumeMounts
        value: [{name: settings, mountPath: /etc/drpixel}]
