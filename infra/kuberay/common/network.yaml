# Of Ray's ports, only the service's and the dashboard's, which asks for Ray's token, are open to other pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: drpixel
spec:
  podSelector:
    matchLabels: {app: drpixel}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: drpixel}
    - ports:
        - port: 8000
        - port: 8265
