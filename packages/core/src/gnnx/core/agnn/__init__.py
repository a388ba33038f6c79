"""The argumentation network of Craandijk and Bex: model, training and inference."""
