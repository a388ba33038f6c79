"""The TU suite: Table 1 and Figure 1 of the CPAN paper, and what a reviewer would ask of them."""
