# Two towns share a label, two links are parallel, and one is a loop.
graph [
  node [ id 0 label "Z&#252;rich" graphics [ x 1.5 y -2 ] ]
  node [ id 1 label "Newport" ]
  node [ id 2 label "Newport" ]
  node [ id 3 label "Le Havre" ]
  edge [ source 0 target 1 speed 10 ]
  edge [ source 0 target 1 ]
  edge [ source 1 target 2 ]
  edge [ source 2 target 3 ]
  edge [ source 3 target 0 ]
  edge [ source 3 target 3 ]
]
