version: 1
name: can
shape: cylinder
diameter: 0.07
height: 0.12
