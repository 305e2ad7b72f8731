name: a peek from an offset shows only what follows, and a cut counts only that
rules: [C4, S5]
window: {polls: 0}
result_limit: 128
programs:
  server: [{out: {text: "0123456789", times: 40}}, {err: "old new"}, hang]
actors:
  alice:
    - run: server
    - settle
    - {peek: server, start: {out: 395, err: 4}, expect: {stdout: "56789", stderr: new}}
    - {peek: server, start: {out: 272, err: 7}, expect: {stderr: ""}}
    - {peek: server, start: {out: 100, err: 0}, expect: {stderr: old new}}
    - {peek: server, start: {out: 900, err: 900}, expect: {stdout: "", stderr: ""}}
