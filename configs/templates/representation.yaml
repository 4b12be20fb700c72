# Representation: from a state to a few numbers, and back.
$head
  latent_size: 8

baselines:
  - {name: climatology, settings: {frequency: monthly}}
  - principal-components
