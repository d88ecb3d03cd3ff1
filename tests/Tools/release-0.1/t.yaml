ingot-profile: 1
fingerprint: "ffe35d55f0eca4d3fa60a7e82b045b8f"
samples: 2
inputs:
  - name: "x"
    shape: [1, 2]
    preprocessing: ""
# The precision of each layer: auto, int8, int16 or float.
layers:
  "y": int8
# A range that you edit is used as it stands, without calibration.
tensors:
  "x":
    range: [-1, 3]
    count: 4
    channels: !!binary "AACAPwAAQEBwBHAKAACAvwAAAEBwAXAF"
    histogram: !!binary "oGABwD8BIAEQAQ=="
  "y":
    range: [0, 10]
    count: 4
    channels: !!binary "AAAAAAAA4EBwB3AxAAAAQAAAIEFwDHBo"
    histogram: !!binary "AAGAIAE4ARAB"
end: true
