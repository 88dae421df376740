# One price list for each country, only in the members that are labelled region=eu.
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: prices-at, namespace: shop}
spec:
  template: {metadata: {labels: {app: prices}}, data: {VAT: "20"}}
  placement: {clusterSelector: {matchLabels: {region: eu}}}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: prices-de, namespace: shop}
spec:
  template: {metadata: {labels: {app: prices}}, data: {VAT: "19"}}
  placement: {clusterSelector: {matchLabels: {region: eu}}}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: prices-es, namespace: shop}
spec:
  template: {metadata: {labels: {app: prices}}, data: {VAT: "21"}}
  placement: {clusterSelector: {matchLabels: {region: eu}}}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: prices-fr, namespace: shop}
spec:
  template: {metadata: {labels: {app: prices}}, data: {VAT: "20"}}
  placement: {clusterSelector: {matchLabels: {region: eu}}}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: prices-it, namespace: shop}
spec:
  template: {metadata: {labels: {app: prices}}, data: {VAT: "22"}}
  placement: {clusterSelector: {matchLabels: {region: eu}}}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: prices-nl, namespace: shop}
spec:
  template: {metadata: {labels: {app: prices}}, data: {VAT: "21"}}
  placement: {clusterSelector: {matchLabels: {region: eu}}}
