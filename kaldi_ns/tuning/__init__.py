"""Finding whether denoising helps a recogniser: trials on its own data, and a verdict."""
