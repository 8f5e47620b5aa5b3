version: 1
tasks:
  - name: a
    cost: 2.5
  - name: b
    cost: 5
    after: [a]
  - name: c
    cost: 5
    after: [a]
  - name: d
    cost: 10
    after: [b, c]
