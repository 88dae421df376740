# Generated from the chart by `python -m deploy.generate_manifests`. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: federation-controller
  namespace: kube-federation-system
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: federation
      app.kubernetes.io/component: controller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: federation-controller
  namespace: kube-federation-system
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: federation-installer
  namespace: kube-federation-system
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
  name: federation-controller:kube-federation-system
rules:
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
- apiGroups:
  - types.kubefed.io
  resources:
  - '*'
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - core.kubefed.io
  resources:
  - propagatedversions
  - clusterpropagatedversions
  - federatedservicestatuses
  verbs:
  - get
  - list
  - create
  - patch
  - delete
- apiGroups:
  - scheduling.kubefed.io
  resources:
  - replicaschedulingpreferences
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
  name: federation-installer:kube-federation-system
rules:
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - create
  - patch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  resourceNames:
  - orphan.federation.k8s.io
  verbs:
  - get
  - create
  - patch
- apiGroups:
  - types.kubefed.io
  resources:
  - '*'
  verbs:
  - list
- apiGroups:
  - core.kubefed.io
  resources:
  - kubefedconfigs
  verbs:
  - list
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - configmaps
  - endpoints
  resourceNames:
  - kubefed-controller-manager
  verbs:
  - get
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: federation-edit:kube-federation-system
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups:
  - types.kubefed.io
  resources:
  - federatedconfigmaps
  - federatedcronjobs
  - federateddaemonsets
  - federateddeployments
  - federateddeployments/scale
  - federatedhorizontalpodautoscalers
  - federatedingresses
  - federatedjobs
  - federatednetworkpolicies
  - federatedpersistentvolumeclaims
  - federatedpoddisruptionbudgets
  - federatedreplicasets
  - federatedreplicasets/scale
  - federatedsecrets
  - federatedserviceaccounts
  - federatedservices
  - federatedstatefulsets
  - federatedstatefulsets/scale
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - scheduling.kubefed.io
  resources:
  - replicaschedulingpreferences
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: federation-view:kube-federation-system
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups:
  - types.kubefed.io
  resources:
  - federatedconfigmaps
  - federatedcronjobs
  - federateddaemonsets
  - federateddeployments
  - federateddeployments/scale
  - federatedhorizontalpodautoscalers
  - federatedingresses
  - federatedjobs
  - federatednamespaces
  - federatednetworkpolicies
  - federatedpersistentvolumeclaims
  - federatedpoddisruptionbudgets
  - federatedreplicasets
  - federatedreplicasets/scale
  - federatedserviceaccounts
  - federatedservices
  - federatedstatefulsets
  - federatedstatefulsets/scale
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - scheduling.kubefed.io
  resources:
  - replicaschedulingpreferences
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
  name: federation-controller:kube-federation-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: federation-controller:kube-federation-system
subjects:
- kind: ServiceAccount
  name: federation-controller
  namespace: kube-federation-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
  name: federation-installer:kube-federation-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: federation-installer:kube-federation-system
subjects:
- kind: ServiceAccount
  name: federation-installer
  namespace: kube-federation-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
  name: federation-controller
  namespace: kube-federation-system
rules:
- apiGroups:
  - core.kubefed.io
  resources:
  - kubefedclusters
  - federatedtypeconfigs
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - core.kubefed.io
  resources:
  - kubefedclusters/status
  - federatedtypeconfigs/status
  verbs:
  - patch
- apiGroups:
  - core.kubefed.io
  resources:
  - kubefedconfigs
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - configmaps
  - endpoints
  resourceNames:
  - kubefed-controller-manager
  verbs:
  - get
  - list
  - watch
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
  name: federation-installer
  namespace: kube-federation-system
rules:
- apiGroups:
  - core.kubefed.io
  resources:
  - kubefedconfigs
  - federatedtypeconfigs
  verbs:
  - get
  - list
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
  name: federation-controller
  namespace: kube-federation-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: federation-controller
subjects:
- kind: ServiceAccount
  name: federation-controller
  namespace: kube-federation-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
  name: federation-installer
  namespace: kube-federation-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: federation-installer
subjects:
- kind: ServiceAccount
  name: federation-installer
  namespace: kube-federation-system
---
apiVersion: v1
kind: Service
metadata:
  name: federation-controller
  namespace: kube-federation-system
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: federation
    app.kubernetes.io/component: controller
  ports:
  - name: metrics
    port: 9090
    targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: federation-controller
  namespace: kube-federation-system
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: federation
      app.kubernetes.io/component: controller
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/name: federation
    spec:
      serviceAccountName: federation-controller
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: federation
            app.kubernetes.io/component: controller
      containers:
      - name: controller
        image: federation:dev
        imagePullPolicy: IfNotPresent
        command:
        - federation
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        args:
        - run
        - --metrics-addr=:9090
        - --healthz-addr=:8080
        - --log-level=info
        env:
        - name: DEFAULT_KUBEFED_SCOPE
          value: Cluster
        ports:
        - name: metrics
          containerPort: 9090
        - name: probes
          containerPort: 8080
        livenessProbe:
          httpGet:
            path: /healthz
            port: probes
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: probes
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
        volumeMounts:
        - name: tmp
          mountPath: /tmp
      volumes:
      - name: tmp
        emptyDir:
          medium: Memory
          sizeLimit: 64Mi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: federation-install-7adf3f6a
  namespace: kube-federation-system
  labels:
    app.kubernetes.io/name: federation
    app.kubernetes.io/version: 0.1.0
spec:
  backoffLimit: 10
  template:
    metadata:
      labels:
        app.kubernetes.io/name: federation
        app.kubernetes.io/component: installer
    spec:
      serviceAccountName: federation-installer
      restartPolicy: Never
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: install
        image: federation:dev
        imagePullPolicy: IfNotPresent
        command:
        - federation
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        args:
        - install
        - --kubefed-namespace=kube-federation-system
        - --scope=Cluster
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
        volumeMounts:
        - name: tmp
          mountPath: /tmp
      volumes:
      - name: tmp
        emptyDir:
          medium: Memory
          sizeLimit: 64Mi
