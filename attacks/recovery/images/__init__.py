"""Images from the updates of a classifier.

`labels` counts the classes. `separation` reads the first linear layer's inputs off a dense, nearly
exact update of fewer images than the layer has units; otherwise `analytic` estimates them by least
squares, and `class_rows` adds a sharpened image for each class. On request, `matching` searches
from there, and `deep` solves for one image behind a network such as ResNet-18. At batch 320 the
label counts of the linear model can be off by one.

`imprint` sorts n images into k bins, and copies a fraction near (1 − 1/k)^(n−1). At a load of 1, u
independent `traps` would copy 1 − (1 − 1/(e·n))^u, and `peeling` gets more from an exact sum. The
load is 1 if the scheme clips or sparsifies; set it so for one that only adds noise.

`images_identified` asks whether a private image is more like the shortlist than each decoy is, by
the best cosine after taking out the class mean. `psnr_db` caps each image at 80 dB.
"""
