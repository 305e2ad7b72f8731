name: a run whose journal never works ends as failed, and leaves
rules: [D6, D3]
faults:
  - {at: journal}
actors:
  agent:
    - drive: review
      expect: {how: failed, raised: true, journal: []}
    - {standing: /, expect: []}
