from django.urls import path

from controlplane.credentials import pages

urlpatterns = [
    path("keys", pages.keys, name="keys"),
    path("keys/<int:key_id>/test", pages.check, name="test-key"),
    path("keys/<int:key_id>/rotate", pages.rotate, name="rotate-key"),
    path("keys/<int:key_id>/remove", pages.remove, name="remove-key"),
    path("keys/registries", pages.add_registry, name="add-registry"),
    path("keys/registries/<int:registry_id>/remove", pages.remove_registry, name="remove-registry"),
]
